"""From files to stored images, and keeping up with folders."""
