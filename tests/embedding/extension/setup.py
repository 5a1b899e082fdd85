from Cython.Build import cythonize
from setuptools import setup

# Plain C, with no include path and no library of pynmf's.
setup(ext_modules=cythonize("outside.pyx"))
