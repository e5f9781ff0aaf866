kernels_inc = include_directories('.')
m_dep = cc.find_library('m', required: false)

kernel_sources = files(
  'core/convert.c', 'core/cpu.c', 'core/error.c', 'core/image.c', 'core/memory.c',
  'core/narrow.c', 'core/parallel.c',

  'bslz4/bslz4_c.c', 'bslz4/chunk.c', 'bslz4/decode.c', 'bslz4/encode.c', 'bslz4/kindred.c',
  'bslz4/gpu.c', 'bslz4/parcel.c',

  'conv/conv.c', 'conv/conv_c.c', 'conv/conv_orc.c', 'conv/direct.c', 'conv/gpu.c', 'conv/im2col.c',

  'dnfr/dnfr.c', 'dnfr/gpu.c', 'dnfr/graph.c', 'dnfr/orientation.c',

  'fold/fold.c', 'fold/fold_c.c', 'fold/fold_orc.c', 'fold/fused.c', 'fold/projection.c',
  'fold/gpu.c', 'fold/gpu_check.c',

  'pm2d/align.c', 'pm2d/background.c', 'pm2d/buckets.c', 'pm2d/descend.c', 'pm2d/dispatch.c',
  'pm2d/edges.c', 'pm2d/fit.c', 'pm2d/likeness.c', 'pm2d/maps.c', 'pm2d/maps_c.c', 'pm2d/matcher.c',
  'pm2d/model.c', 'pm2d/peaks.c', 'pm2d/plan.c', 'pm2d/pose_c.c', 'pm2d/pyramid.c', 'pm2d/report.c',
  'pm2d/score.c', 'pm2d/score_c.c', 'pm2d/search.c', 'pm2d/sliced.c', 'pm2d/suppress.c',
  'pm2d/quads.c', 'pm2d/recipe.c', 'pm2d/stages.c', 'pm2d/sweep.c', 'pm2d/top.c', 'pm2d/tracker.c',
  'pm2d/world.c',
  'pm2d/gpu_check.c', 'pm2d/gpu_matcher.c', 'pm2d/gpu_plans.c', 'pm2d/gpu_pyramid.c',
  'pm2d/gpu_stages.c', 'pm2d/gpu_top.c',

  'shadow/cells.c', 'shadow/centre.c', 'shadow/coarse.c', 'shadow/outline.c', 'shadow/shadow.c',

  'sim/belt.c', 'sim/diffraction.c',

  'view/orientations.c', 'view/view.c',
)

# These are compiled once per instruction set; core/cpu.c decides at run time which is called.
simd_sources = files(
  'bslz4/bslz4_simd.c', 'conv/conv_simd.c', 'core/narrow_simd.c', 'dnfr/dnfr_simd.c',
  'fold/tally_simd.c', 'pm2d/pose_simd.c',  'pm2d/score_simd.c',
)
tiers = {}
if is_x86
  x86_sources = simd_sources + files('fold/fold_x86.c', 'pm2d/maps_x86.c')
  avx2_args = ['-mavx2', '-mbmi', '-mbmi2', '-mfma', '-mpopcnt']
  avx512_args = avx2_args + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  tiers += {
    'avx2': [avx2_args, x86_sources],
    'avx512': [avx512_args, x86_sources],
    'gfni': [avx512_args + ['-mgfni', '-mavx512vbmi'], files('bslz4/bslz4_simd.c')],
  }
elif is_arm
  tiers += {'neon': [[], simd_sources + files('pm2d/maps_neon.c')]}
endif
tier_libraries = []
foreach name, tier : tiers
  tier_libraries += static_library(name, tier[1],
    c_args: tier[0],
    # Some count on the compiler to vectorise their loops.
    override_options: get_option('optimization') in ['2', 'plain'] ? ['optimization=3'] : [],
    include_directories: [config_inc, kernels_inc],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# orcc also writes each program as C, which runs where liborc is absent or cannot compile it.
orcc = find_program('orcc')
orc_sources = []
foreach source : ['conv/conv_rows.orc', 'fold/fold_rows.orc', 'pm2d/spread_rows.orc']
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
  dependency('threads'), dependency('dl'), dependency('liblz4'), dependency('libzstd'), m_dep, orc_dep,
  blas_dep.partial_dependency(compile_args: true, includes: true),
]

cuda_sources = files(
  'bslz4/bslz4.cu', 'conv/conv.cu', 'dnfr/dnfr.cu', 'fold/fold.cu', 'pm2d/maps.cu',
  'pm2d/pose.cu', 'pm2d/top.cu',
)
if have_cuda
  # nvcc says where its own headers are.
  nvcc_steps = run_command(nvcc, '--dryrun', '-E', cuda_sources[0], check: true).stderr()
  cuda_include = nvcc_steps.contains('INCLUDES="-I') ? nvcc_steps.split('INCLUDES="-I')[1].split('"')[0] : '/usr/include'
  cuda_headers_dep = declare_dependency(compile_args: ['-idirafter', cuda_include])
  known = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  # Machine code also runs on later minor versions, and the PTX on anything newer.
  targets = ['-gencode=arch=compute_75,code=compute_75']
  foreach sm : get_option('gpu_architectures')
    targets += 'sm_' + sm in known ? ['-gencode=arch=compute_@0@,code=sm_@0@'.format(sm)] : []
  endforeach
  fatbin_recipe = {
    'output': '@BASENAME@.fatbin',
    'depfile': '@BASENAME@.d',
    'command': [nvcc, '-fatbin', targets, '-std=c++20', '--fmad=false', '-Xptxas=--warn-on-spills',
                get_option('werror') ? ['-Werror=all-warnings'] : [], '-I', meson.current_source_dir(),
                '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@'],
  }
  embed_command = [find_program('python3'), files('core/embed.py'), '@OUTPUT@', '@INPUT@']
  fatbins = []
  foreach source : cuda_sources
    fatbins += custom_target(input: source, kwargs: fatbin_recipe)
  endforeach
  kernel_sources += custom_target(input: fatbins, output: 'gpu_images.c', command: embed_command)
  kernel_sources += files('core/driver.c', 'core/gpu.c', 'core/transfer.c')
  kernel_deps += cuda_headers_dep
else
  kernel_sources += files('core/gpu_none.c')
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

# They include each other by relative paths, so that they need no folder of ours on the include path.
install_headers('public/reticle/reticle.h', subdir: 'reticle')
foreach line : fs.read('public/reticle/reticle.h').split('\n')
  if line.startswith('#include "')
    install_headers(line.split('"')[1], subdir: 'reticle', preserve_path: true)
  endif
endforeach
# By name, so that the file does not require the packages of what the library uses inside.
pkgconfig.generate(name: 'reticle',
  description: 'Kernels for shape matching, detector frames and filters',
  libraries: ['-L${libdir}', '-lreticle'],
)
