# Never installed. `./run emulate` and the tests put this folder on the library path.
unsanitized = {'override_options': ['b_sanitize=none', 'optimization=2', 'cpp_std=gnu++20']}
faulty_source = files('faulty.cu')
host_sources = []
foreach source : cuda_sources + faulty_source
  host_sources += configure_file(input: 'host_kernel.cpp.in', output: fs.stem(source) + '.cpp',
    configuration: {'SOURCE': meson.project_source_root() / '@0@'.format(source)},
  )
endforeach
host_kernels = static_library('host_kernels', host_sources,
  cpp_args: ['-include', 'prelude.cuh', '-fsanitize=thread', '--param=tsan-instrument-func-entry-exit=0',
             '-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-fno-exceptions',
             '-Wno-missing-field-initializers', '-Wno-unknown-pragmas', '-Wno-unused-parameter'],
  include_directories: kernels_inc,
  gnu_symbol_visibility: 'hidden',
  kwargs: unsanitized,
)
standin = shared_library('cuda',
  'absent.c', 'access.c', 'calls.c', 'contexts.c', 'fibers.c', 'graphs.c', 'launch.c', 'memory.c',
  'queue.c', 'races.c',
  link_whole: host_kernels,
  link_language: 'c',
  # GStreamer asks for these without the version that cuda.h adds.
  link_args: ['-Wl,-z,nodelete', '-Wl,--defsym=cuStreamDestroy=cuStreamDestroy_v2',
              '-Wl,--defsym=cuEventDestroy=cuEventDestroy_v2'] +
             (cc.has_header_symbol('cuda.h', 'cuDeviceGetUuid_v2', dependencies: cuda_headers_dep)
              and cc.get_define('cuDeviceGetUuid', prefix: '#include <cuda.h>', dependencies: cuda_headers_dep) != ''
              ? ['-Wl,--defsym=cuDeviceGetUuid=cuDeviceGetUuid_v2'] : []),
  dependencies: [cuda_headers_dep, dependency('threads'), dependency('dl'), m_dep],
  soversion: '1',
  kwargs: unsanitized,
)
standin_libraries = [
  standin,
  shared_library('nvcuvid', 'absent.c', c_args: '-DAS_NVCUVID', soversion: '1', kwargs: unsanitized),
  shared_library('nvrtc', 'absent.c', c_args: '-DAS_NVRTC', kwargs: unsanitized),
]
standin_dir = meson.current_build_dir()
faulty_image = custom_target(output: 'faulty_image.c',
  input: custom_target(input: faulty_source, kwargs: fatbin_recipe),
  command: embed_command,
)
