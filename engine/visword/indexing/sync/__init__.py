"""Following folders: survey the files, give each entry its file, plan the changes, commit them."""
