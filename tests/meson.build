# It links the library's objects, to reach the leaf kernels behind the public functions.
check_kernels = executable('check-kernels',
  'kernels/check.c', 'kernels/check_bslz4.c', 'kernels/check_core.c', 'kernels/check_fold.c',
  'kernels/check_maps.c', 'kernels/check_score.c', 'kernels/check_search.c', 'kernels/check_view.c',
  objects: libreticle.extract_all_objects(recursive: false),
  link_with: tier_libraries,
  include_directories: [config_inc, kernels_inc],
  dependencies: kernel_deps,
)
test('kernels', check_kernels, protocol: 'tap', timeout: 1200)

shared_module('peerfold', 'bench/peer_fold.c', override_options: ['optimization=3'])
