add_reader(hdf5 SOURCES objects.c robomimic.c PACKAGES hdf5)
