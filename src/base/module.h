// Parts of tops that need heavy libraries are modules, loaded on first use and never unloaded.
#pragma once

#include "base/error.h"

typedef struct {
    const char *file;    // found beside the program
    const char *purpose; // as in "reading zarr"
    const char *needs;   // the packages, and the CMake option
} Module;

tops_status module_symbol(Module module, const char *name, void **symbol, tops_error *error);
