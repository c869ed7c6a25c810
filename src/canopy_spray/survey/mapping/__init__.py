"""Photos, video, bags and orthomosaics to one map."""
