add_reader(calvin SOURCES annotations.c calvin.c ndarray.c pickle.c value.c
           ../arrays/archive.c ../arrays/camera.c ../arrays/numbers.c PACKAGES libzip)
