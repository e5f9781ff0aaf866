# A build without libFuzzer compiles the fuzzers without linking them, so that the compiler and
# clang-tidy still check them.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzzers = {
  'accounting': [[], []],
  'calibrations': [point_file_source, csv_dep],
  'chunks': [[], []],
  'drawings': [[], []],
  'edges': [filter_parser_sources, csv_dep],
  'frames': [[], []],
  'lines': [[], []],
  'models': [[], picture_dep],
  'poni': [[], []],
}
if 'dectris' in folders
  fuzzers += {'messages': [message_sources, [cbor_dep, jansson_dep]]}
endif
foreach name, needs : fuzzers
  build_target('fuzz-' + name, name + '.c', is_fuzzing ? needs[0] : [],
    target_type: is_fuzzing ? 'executable' : 'static_library',
    dependencies: [gstreticle_dep, needs[1]],
    link_args: is_fuzzing ? '-fsanitize=fuzzer' : [],
  )
endforeach
