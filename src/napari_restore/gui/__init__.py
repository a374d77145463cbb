"""The napari widgets: the only code that knows napari and Qt."""
