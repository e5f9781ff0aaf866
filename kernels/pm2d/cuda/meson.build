kernel_sources += files('gpu_graph.c', 'gpu_matcher.c', 'gpu_pyramid.c', 'gpu_stages.c', 'gpu_top.c')
cuda_sources += files('lists.cu', 'maps.cu', 'pose.cu', 'top.cu')
