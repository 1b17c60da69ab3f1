"""A local web page on which to try changes by hand. It calls the public API, and works out no figure itself."""
