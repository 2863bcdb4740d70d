enable_language(CXX)
add_reader(lerobot SOURCES actions.c cameras.c episodes.c fields.c lerobot.c metadata.c parquet.cpp
           paths.c table.c PACKAGES parquet)
set_target_properties(tops-lerobot PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden
                      CXX_SCAN_FOR_MODULES OFF)
