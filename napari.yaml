name: napari-restore
display_name: Restore
visibility: public
icon: napari_restore:icon.png
categories: [Image Processing, Measurement, IO]
contributions:
  commands:
    - id: napari-restore.lpg_pca
      title: LPG-PCA denoising
      python_name: napari_restore.gui.widgets:LPGPCA
    - id: napari-restore.csr
      title: CSR denoising
      python_name: napari_restore.gui.widgets:CSR
    - id: napari-restore.mqdp
      title: MQDP smoothing
      python_name: napari_restore.gui.widgets:MQDP
    - id: napari-restore.blind_deblur
      title: Blind deblurring
      python_name: napari_restore.gui.widgets:BlindDeblur
    - id: napari-restore.deconvolve
      title: Deconvolve
      python_name: napari_restore.gui.widgets:Deconvolve
    - id: napari-restore.psf
      title: PSF from optics or beads
      python_name: napari_restore.gui.psf_widget:PSFWidget
    - id: napari-restore.pm_net
      title: PM-Net blur map
      python_name: napari_restore.gui.widgets:PMNet
    - id: napari-restore.blur_classifier
      title: Blur Classifier
      python_name: napari_restore.gui.widgets:BlurClassifier
    - id: napari-restore.auto_restore
      title: Auto restore
      python_name: napari_restore.gui.widgets:AutoRestore
    - id: napari-restore.compare
      title: Compare
      python_name: napari_restore.gui.compare_widget:Compare
    - id: napari-restore.simulate
      title: Simulate
      python_name: napari_restore.gui.widgets:Simulate
    - id: napari-restore.replay
      title: Replay a recipe
      python_name: napari_restore.gui.recipe_widgets:Replay
    - id: napari-restore.batch
      title: Batch
      python_name: napari_restore.gui.recipe_widgets:Batch
    - id: napari-restore.sample_cells
      title: Open the cell stack
      python_name: napari_restore.samples:cells
    - id: napari-restore.sample_cells_psf
      title: Open the cell stack's PSF
      python_name: napari_restore.samples:cells_psf
    - id: napari-restore.sample_ct_phantom
      title: Open the CT phantom
      python_name: napari_restore.samples:ct_phantom
    - id: napari-restore.sample_shaken
      title: Open the shaken photograph
      python_name: napari_restore.samples:shaken
    - id: napari-restore.sample_phase_cell
      title: Open the phase image
      python_name: napari_restore.samples:phase_cell
    - id: napari-restore.sample_histology
      title: Open the histology image
      python_name: napari_restore.samples:histology
    - id: napari-restore.sample_moving_clock
      title: Open the clock photograph
      python_name: napari_restore.samples:moving_clock
    - id: napari-restore.reader
      title: Read DICOM or NIfTI
      python_name: napari_restore.gui.files:reader
    - id: napari-restore.write_layer
      title: Save with calibration and recipe
      python_name: napari_restore.gui.file_writer:write_layer
    - id: napari-restore.open_files
      title: Open with calibration...
      python_name: napari_restore.gui.files:open_files
    - id: napari-restore.open_folder
      title: Open Zarr or DICOM folder with calibration...
      python_name: napari_restore.gui.files:open_folder
    - id: napari-restore.save_selected
      title: Save with calibration...
      python_name: napari_restore.gui.file_writer:save_selected
  readers:
    - command: napari-restore.reader
      filename_patterns: ["*.dcm", "*.dicom", "*.ima", "*.nii", "*.nii.gz"]
      accepts_directories: true
  writers:
    # Taking two types of layer ranks it behind napari's own writer for plain .tif and .png.
    - command: napari-restore.write_layer
      display_name: with calibration and recipe
      layer_types: ["image?", "labels?"]
      filename_extensions: [.ome.tif, .ome.tiff, .ome.zarr, .nii.gz, .nii, .tif, .tiff, .zarr, .png]
  widgets:
    - {command: napari-restore.lpg_pca, display_name: LPG-PCA denoising}
    - {command: napari-restore.csr, display_name: CSR denoising}
    - {command: napari-restore.mqdp, display_name: MQDP smoothing}
    - {command: napari-restore.blind_deblur, display_name: Blind deblurring}
    - {command: napari-restore.deconvolve, display_name: Deconvolve}
    - {command: napari-restore.psf, display_name: PSF from optics or beads}
    - {command: napari-restore.pm_net, display_name: PM-Net blur map}
    - {command: napari-restore.blur_classifier, display_name: Blur Classifier}
    - {command: napari-restore.auto_restore, display_name: Auto restore}
    - {command: napari-restore.compare, display_name: Compare}
    - {command: napari-restore.simulate, display_name: Simulate}
    - {command: napari-restore.replay, display_name: Replay a recipe}
    - {command: napari-restore.batch, display_name: Batch}
  submenus:
    - {id: napari-restore/restore, label: Restore}
  menus:
    napari/file/io_utilities:
      - command: napari-restore.open_files
      - command: napari-restore.open_folder
      - command: napari-restore.save_selected
    napari/layers/filter:
      - submenu: napari-restore/restore
    napari-restore/restore:
      - command: napari-restore.lpg_pca
      - command: napari-restore.csr
      - command: napari-restore.mqdp
      - command: napari-restore.blind_deblur
      - command: napari-restore.deconvolve
      - command: napari-restore.psf
      - command: napari-restore.pm_net
      - command: napari-restore.blur_classifier
      - command: napari-restore.auto_restore
      - command: napari-restore.compare
      - command: napari-restore.simulate
      - command: napari-restore.replay
      - command: napari-restore.batch
  sample_data:
    - key: cells
      display_name: Cells (simulated, 3D, two channels)
      command: napari-restore.sample_cells
    - key: cells-psf
      display_name: PSF of the cells
      command: napari-restore.sample_cells_psf
    - key: ct-phantom
      display_name: CT phantom (simulated, HU)
      command: napari-restore.sample_ct_phantom
    - key: shaken
      display_name: Photograph with simulated shake
      command: napari-restore.sample_shaken
    - key: phase-cell
      display_name: Cell (real, phase imaging)
      command: napari-restore.sample_phase_cell
    - key: histology
      display_name: Histology (real, RGB)
      command: napari-restore.sample_histology
    - key: moving-clock
      display_name: Clock (real motion blur)
      command: napari-restore.sample_moving_clock
