# To be linked in. The two headers beside this file stand for those that its CMake build generates.
project('libcbor', 'c', version: '0.8.0', license: 'MIT')

sources = ['src/cbor.c']
foreach name : [
  'arrays', 'bytestrings', 'callbacks', 'common', 'encoding', 'floats_ctrls', 'ints', 'maps',
  'serialization', 'streaming', 'strings', 'tags', 'internal/builder_callbacks', 'internal/encoders',
  'internal/loaders', 'internal/memory_utils', 'internal/stack', 'internal/unicode',
]
  sources += 'src/cbor' / name + '.c'
endforeach
headers = include_directories('src', is_system: true)
cbor_dep = declare_dependency(
  link_with: static_library('cbor', sources, include_directories: headers, gnu_symbol_visibility: 'hidden'),
  include_directories: headers,
  dependencies: meson.get_compiler('c').find_library('m', required: false),
)
