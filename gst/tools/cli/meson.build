# The command writes its man page and its completion, from the properties of this build's plugins.
# Under a sanitizer, it would fail for GStreamer's leaks.
if meson.can_run_host_binaries() and get_option('b_sanitize') == 'none'
  foreach made : [
    ['reticle.1', '--man-page', get_option('mandir') / 'man1'],
    ['reticle', '--bash-completion', get_option('datadir') / 'bash-completion' / 'completions'],
  ]
    custom_target(made[1].strip('-'),
      output: made[0],
      command: [reticle_command, 'help', made[1]],
      capture: true,
      depends: plugins,
      env: {
        'GST_PLUGIN_PATH_1_0': ':'.join(plugin_dirs),
        'GST_PLUGIN_SYSTEM_PATH_1_0': '',
        'GST_REGISTRY_1_0': meson.current_build_dir() / made[0] + '.registry',
        'GST_REGISTRY_FORK': 'no',
      },
      install: true,
      install_dir: made[2],
    )
  endforeach
endif
