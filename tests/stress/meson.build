# The stress tests need every plugin.
foreach name : ['rounds', 'soak']
  test(name,
    executable('check-' + name, name + '.c', 'sender.c', dependencies: [element_test_dep, zmq_dep]),
    depends: plugins,
    suite: name,
    # The rounds mostly wait, so they start first and other tests run beside them.
    priority: 3,
    env: element_env + (name == 'rounds' ? {'GST_TRACERS': 'leaks'} : {}),
    timeout: 1200,
  )
endforeach
