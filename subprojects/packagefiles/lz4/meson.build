# LZ4's block format alone, to be linked in.
project('lz4', 'c', version: '1.9.4', license: 'BSD-2-Clause')

lz4_dep = declare_dependency(
  link_with: static_library('lz4', 'lib/lz4.c', 'lib/lz4hc.c',
    c_args: '-DLZ4LIB_VISIBILITY=',
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: include_directories('lib', is_system: true),
)
