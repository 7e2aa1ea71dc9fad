"""The user's own table or folder of images."""
