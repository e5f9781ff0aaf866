kernels_inc = include_directories('.')
m_dep = cc.find_library('m', required: false)

# Each folder adds its files to these lists.
kernel_sources = []  # plain C, compiled once
simd_sources = []    # compiled once for each of AVX2, AVX-512 and NEON
x86_sources = []     # compiled for AVX2 and AVX-512 only
gfni_sources = []    # compiled once more, for AVX-512 with GFNI
neon_sources = []    # compiled for NEON only
orc_programs = []
cuda_sources = []
subdir('core')
subdir('bslz4')
subdir('calib')
subdir('camera')
subdir('conv')
subdir('dnfr')
subdir('drawing')
subdir('edges')
subdir('fold')
subdir('framecodec')
subdir('geometry')
subdir('inspect')
subdir('mask')
subdir('pm2d')
subdir('radial')
subdir('scattering')
subdir('shadow')
subdir('sim')
subdir('spots')
subdir('track')
subdir('view')

# One static library per instruction set. core/cpu.c decides at run time which one is called.
tiers = {}
if is_x86
  x86_sources += simd_sources
  avx2_args = ['-mavx2', '-mbmi', '-mbmi2', '-mfma', '-mpopcnt']
  avx512_args = avx2_args + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  tiers += {
    'avx2': [avx2_args, x86_sources],
    'avx512': [avx512_args, x86_sources],
    'gfni': [avx512_args + ['-mgfni', '-mavx512vbmi'], gfni_sources],
  }
elif is_arm
  tiers += {'neon': [[], simd_sources + neon_sources]}
endif
tier_libraries = []
foreach name, tier : tiers
  tier_libraries += static_library(name, tier[1],
    c_args: tier[0],
    # Some of these files rely on the compiler to vectorise their loops.
    override_options: get_option('optimization') in ['2', 'plain'] ? ['optimization=3'] : [],
    include_directories: [config_inc, kernels_inc],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# orcc also writes each program as C, which runs where liborc is absent or cannot compile it.
orcc = find_program('orcc')
orc_sources = []
foreach source : orc_programs
  name = fs.stem(source)
  orc_command = [orcc, '--include', 'stdint.h', '--lazy-init', '-o', '@OUTPUT@', '@INPUT@']
  kernel_sources += custom_target(input: source, output: name + '.h', command: orc_command + '--header')
  orc_sources += custom_target(input: source, output: name + '.c', command: orc_command + '--implementation')
endforeach
tier_libraries += static_library('orc', orc_sources,
  c_args: ['-DHAVE_CONFIG_H', '-w', '-fwrapv'],
  include_directories: config_inc,
  dependencies: orc_dep,
  gnu_symbol_visibility: 'hidden',
)

kernel_deps = [
  dependency('threads'), dependency('dl'), dependency('liblz4'), dependency('libzstd'),
  dependency('yaml-0.1'), dependency('expat'), m_dep, orc_dep,
  blas_dep.partial_dependency(compile_args: true, includes: true),
]

if have_cuda
  # A dry run of nvcc prints the folder of its headers.
  nvcc_steps = run_command(nvcc, '--dryrun', '-E', cuda_sources[0], check: true).stderr()
  cuda_include = nvcc_steps.contains('INCLUDES="-I') ? nvcc_steps.split('INCLUDES="-I')[1].split('"')[0] : '/usr/include'
  cuda_headers_dep = declare_dependency(compile_args: ['-idirafter', cuda_include])
  known = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  # Machine code also runs on later minor versions of its architecture, and the PTX on any newer one.
  # Jetson (87 and 110) is the exception, and needs its own.
  targets = ['-gencode=arch=compute_75,code=compute_75']
  foreach sm : get_option('gpu_architectures')
    targets += 'sm_' + sm in known ? ['-gencode=arch=compute_@0@,code=sm_@0@'.format(sm)] : []
  endforeach
  fatbin_recipe = {
    'output': '@BASENAME@.fatbin',
    'depfile': '@BASENAME@.d',
    'command': [nvcc, '-fatbin', targets, '--threads=0', '-std=c++20', '--fmad=false', '-Xptxas=--warn-on-spills',
                get_option('debug') ? ['-lineinfo'] : [],
                get_option('werror') ? ['-Werror=all-warnings'] : [], '-I', meson.current_source_dir(),
                '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@'],
  }
  embed_command = [find_program('python3'), files('core/cuda/embed.py'), '@OUTPUT@', '@INPUT@']
  fatbins = []
  foreach source : cuda_sources
    fatbins += custom_target(input: source, kwargs: fatbin_recipe)
  endforeach
  kernel_sources += custom_target(input: fatbins, output: 'gpu_images.c', command: embed_command)
  kernel_deps += cuda_headers_dep
endif

if is_wheel
  reticle_dep = declare_dependency(
    link_with: static_library('reticle', kernel_sources,
      include_directories: [config_inc, kernels_inc],
      dependencies: kernel_deps,
      link_whole: tier_libraries,
    ),
    include_directories: [config_inc, kernels_inc, 'public'],
  )
  subdir_done()
endif

libreticle = shared_library('reticle', kernel_sources,
  include_directories: [config_inc, kernels_inc],
  dependencies: kernel_deps,
  link_whole: tier_libraries,
  # The pool's workers run this library's code for as long as the process lives.
  link_args: cc.get_supported_link_arguments('-Wl,-z,nodelete'),
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
public_reticle_dep = declare_dependency(
  link_with: libreticle,
  include_directories: [kernels_inc, 'public'],
)
reticle_dep = declare_dependency(
  include_directories: config_inc,
  dependencies: [public_reticle_dep, m_dep],
)
meson.override_dependency('reticle', public_reticle_dep)

# reticle.h lists the installed headers. They include each other by relative paths, so an
# application needs no further folder on its include path.
install_headers('public/reticle/reticle.h', subdir: 'reticle')
foreach line : fs.read('public/reticle/reticle.h').split('\n')
  if line.startswith('#include "')
    install_headers(line.split('"')[1], subdir: 'reticle', preserve_path: true)
  endif
endforeach
# The library is given by name, so that reticle.pc does not require its private dependencies.
pkgconfig.generate(name: 'reticle',
  description: 'Kernels for shape matching, detector frames and filters',
  libraries: ['-L${libdir}', '-lreticle'],
)
