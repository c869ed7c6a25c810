"""What this job has already sprayed."""
