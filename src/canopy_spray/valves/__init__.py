"""Flow commands to actuator outputs."""
