# They need every plugin.
stress_deps = [gst_check_dep, gstreticle_dep, zmq_dep, dependency('dl')]
shim = get_option('b_sanitize') == 'thread' ? files('glib_sync.c') : []
foreach name : ['rounds', 'soak']
  test(name,
    executable('check-' + name, name + '.c', 'sender.c', shim,
      link_with: element_support,
      dependencies: stress_deps,
      export_dynamic: true,
    ),
    depends: plugins,
    suite: name,
    env: element_env + (name == 'rounds' ? {'GST_TRACERS': 'leaks'} : {}),
    timeout: 1200,
  )
endforeach
