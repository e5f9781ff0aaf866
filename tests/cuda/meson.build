# The stand-in needs gcc's ThreadSanitizer hooks, and its fibers are written for x86-64.
can_emulate = is_x86 and cc.get_id() == 'gcc' and add_languages('cpp', required: false, native: false)
if can_emulate
  subdir('standin')
endif
if kernels_only
  subdir_done()
endif

# These programs call functions that libgstreticle does not export, so they link its objects.
cuda_test_deps = [gstreticle_dep, gst_cuda_dep, cuda_headers_dep, dependency('dl')]
glue = libgstreticle.extract_objects(cuda_glue_source)
executable('probe-gpu', 'probe.c', objects: glue, dependencies: cuda_test_deps)
executable('time-gpu', 'speed.c', dependencies: gstreticle_dep)

cuda_suites = {'buffers': []}
if can_emulate
  cuda_suites += {
    'choice': [],
    'faults': [],
    'folding': [],
    'matching': [],
    'streams': [faulty_image, cuda_core_sources],
    'strictness': [faulty_image],
  }
endif
foreach name, more : gst_check_dep.found() ? cuda_suites : {}
  test(name,
    executable('check-' + name, name + '.c', 'support.c', more,
      objects: glue,
      link_with: element_support,
      dependencies: [gst_check_dep, cuda_test_deps],
    ),
    suite: name == 'buffers' ? 'cuda' : 'standin',
    # A registry remembers whether nvcodec found a GPU.
    env: element_env + {'GST_REGISTRY': meson.project_build_root() / 'registry-cuda.bin'},
    timeout: 1200,
  )
endforeach
