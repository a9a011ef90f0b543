# For the rules that run networks. torch comes from pip, whose build brings its own CUDA libraries.
channels:
  - conda-forge
dependencies:
  - python>=3.11.4,<3.14
  - pip
  - pip:
      - cachetools>=5
      - filelock>=3.13
      - h5py>=3.11
      - nir>=1.0.4
      - numba>=0.61
      - numpy>=2.0
      - opacus>=1.5
      - pandas>=2.2
      - platformdirs>=4
      - pyarrow>=16
      - pydantic>=2.8
      - pyyaml>=6
      - safetensors>=0.4
      - scikit-learn>=1.6
      - scipy>=1.13
      - spikingjelly>=2.0,<2.1
      - torch>=2.6
