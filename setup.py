from setuptools import setup

setup(cffi_modules=["native/build_extension.py:builder"])
