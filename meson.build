project('gst-reticle', 'c',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=release', 'debug=true', 'warning_level=2'],
)

fs = import('fs')
pkgconfig = import('pkgconfig')
cc = meson.get_compiler('c')
if host_machine.endian() != 'little' or cc.sizeof('size_t') < 8
  error('gst-reticle needs a 64-bit little-endian machine')
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  # The compiler may not fuse multiply-adds, so that every tier rounds as the C reference does.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-fno-trapping-math',
  get_option('tuning') ? '-DRETICLE_TUNING' : [],
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2', '-Wundef',
    # A callback's type fixes its parameters, whether it uses them or not.
    '-Wno-unused-parameter',
    # Clang would warn of each loop that it is asked to vectorise and cannot, on some tier.
    '-Wno-pass-failed',
  ),
  language: 'c',
)

is_x86 = host_machine.cpu_family() == 'x86_64'
is_arm = host_machine.cpu_family() == 'aarch64'
is_wheel = get_option('wheel')
kernels_only = get_option('kernels_only') or is_wheel
# If orcc is installed without liborc, the ORC programs run as generated C, so `auto` does not
# fetch the subproject.
orc_dep = dependency('orc-0.4', required: get_option('orc'),
  allow_fallback: get_option('orc').enabled() or not find_program('orcc', required: false).found(),
  default_options: [
    'default_library=static', 'werror=false', 'benchmarks=disabled', 'examples=disabled',
    'gtk_doc=disabled',
  ],
)
blas_dep = dependency('openblas', required: get_option('blas'), include_type: 'system')
hdf5_dep = dependency('hdf5', language: 'c', version: '>= 1.10.5',
  required: get_option('hdf5').disable_auto_if(kernels_only),
)

# nvcc is run as a plain program, to generate GPU code. Meson's own CUDA support would link to the
# CUDA runtime library, which users would then need.
cuda_option = get_option('cuda').disable_auto_if(meson.is_cross_build())
nvcc = find_program('nvcc', dirs: '/usr/local/cuda/bin', required: cuda_option)
gst_cuda_dep = dependency('gstreamer-cuda-1.0', include_type: 'system',
  required: nvcc.found() and not kernels_only ? cuda_option : false,
)
have_cuda = nvcc.found() and (kernels_only or gst_cuda_dep.found()) and cuda_option.require(
  run_command(nvcc, '--help', check: true).stdout().contains('c++20'),
  error_message: 'the kernels need nvcc 12 or later',
).allowed()

config = configuration_data()
config.set_quoted('PACKAGE', meson.project_name())
config.set_quoted('VERSION', meson.project_version())
config.set10('HAVE_BLAS', blas_dep.found())
config.set10('HAVE_CUDA', have_cuda)
config.set10('HAVE_X86', is_x86)
config.set10('HAVE_NEON', is_arm)
config.set('DISABLE_ORC', not orc_dep.found())
configure_file(output: 'config.h', configuration: config)
config_inc = include_directories('.')

subdir('kernels')
subdir('kernels/python')
if not kernels_only
  subdir('gst')
endif
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif
