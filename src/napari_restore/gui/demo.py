"""Open napari with a sample and a docked widget: ``python -m napari_restore.gui.demo``."""

import napari

if __name__ == "__main__":
    viewer = napari.Viewer()
    viewer.open_sample("napari-restore", "cells")
    viewer.window.add_plugin_dock_widget("napari-restore", "LPG-PCA denoising")
    napari.run()
