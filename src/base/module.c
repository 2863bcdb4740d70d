#include "base/module.h"

#include <dlfcn.h>
#include <stddef.h>

tops_status module_symbol(Module module, const char *name, void **symbol, tops_error *error) {
    void *handle = dlopen(module.file, RTLD_NOW | RTLD_LOCAL);
    *symbol = handle ? dlsym(handle, name) : NULL;
    if (!*symbol)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "%s needs tops built with %s: %s",
                    module.purpose, module.needs, dlerror());
    return TOPS_OK;
}
