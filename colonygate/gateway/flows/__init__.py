"""What each route does with the pipeline's steps."""
