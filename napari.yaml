name: napari-restore
display_name: Restore
visibility: public
categories: [Image Processing]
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
  widgets:
    - {command: napari-restore.lpg_pca, display_name: LPG-PCA denoising}
    - {command: napari-restore.csr, display_name: CSR denoising}
    - {command: napari-restore.mqdp, display_name: MQDP smoothing}
    - {command: napari-restore.blind_deblur, display_name: Blind deblurring}
  submenus:
    - {id: napari-restore/restore, label: Restore}
  menus:
    napari/layers/filter:
      - submenu: napari-restore/restore
    napari-restore/restore:
      - command: napari-restore.lpg_pca
      - command: napari-restore.csr
      - command: napari-restore.mqdp
      - command: napari-restore.blind_deblur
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
