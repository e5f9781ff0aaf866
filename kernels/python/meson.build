# The Python package. In a build folder, it is imported from this folder and links to libreticle. A
# wheel's module has the kernels inside it.
python_option = get_option('python').disable_auto_if(
  meson.is_cross_build() or meson.is_subproject() or get_option('b_sanitize') != 'none'
  or get_option('tuning')
)
python = import('python').find_installation(modules: ['cffi'], pure: false, required: python_option)
if not python.found()
  subdir_done()
endif
python_dep = python.dependency(required: python_option)
if python_dep.found() and cc.has_header('Python.h', dependencies: python_dep, required: python_option)
  subdir('reticle')
endif
