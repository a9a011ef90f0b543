# For the rules that need no torch. The spikeleak package itself comes from where Snakemake runs.
channels:
  - conda-forge
dependencies:
  - python>=3.11.4,<3.14
  - filelock>=3.13
  - h5py>=3.11
  - jinja2>=3.1
  - matplotlib-base>=3.9
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2
  - pillow>=10
  - pip
  - platformdirs>=4
  - pydantic>=2.8
  - pyyaml>=6
  - requests>=2.30
  - rich>=13
  - scikit-learn>=1.6
  - scipy>=1.13
  - seaborn-base>=0.13.2
  - urllib3>=2
  - pip:
      - "faery>=0.7,<0.8; python_version < '3.15' and platform_machine in 'x86_64 AMD64 aarch64 arm64' and (sys_platform != 'darwin' or ('Version 24.' in platform_version and python_version < '3.14') or 'Version 25.' in platform_version or 'Version 26.' in platform_version or 'Version 27.' in platform_version)"
      - nir>=1.0.4
      - pyarrow>=16
      - safetensors>=0.4
