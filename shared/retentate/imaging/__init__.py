"""What the services that handle micrographs share."""
