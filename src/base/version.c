#include <tops/error.h>
TOPS_API const char *tops_version(void) {
    return TOPS_VERSION;
}
