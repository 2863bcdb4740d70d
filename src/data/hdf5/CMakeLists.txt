add_reader(hdf5 SOURCES aloha.c frames.c objects.c recording.c robomimic.c survey.c
           ../arrays/camera.c PACKAGES hdf5)
