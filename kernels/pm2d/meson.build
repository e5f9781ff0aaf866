# This folder holds the family's headers. The sources lie in one subfolder per job.
subdir('dsp')
subdir('pyramid')
subdir('score')
subdir('model')
subdir('train')
subdir('search')
subdir('explain')
subdir('cuda')
