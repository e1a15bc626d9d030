/* A stand-in for libze_intel_gpu.so.1, behind the real loader. It has FAKE_XPUS devices, or hangs.
 *
 * The loader asks a driver to fill in tables of functions. The first entry of three of them is all that is called.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int init(uint32_t flags) {
    if (!strcmp(getenv("FAKE_XPUS"), "hang")) sleep(60);
    return 0;
}

static int get_drivers(uint32_t *count, void **handles) {
    static char driver[256];
    *count = 1;
    if (handles) *handles = driver;
    return 0;
}

static int get_devices(void *driver, uint32_t *count, void **handles) {
    *count = atoi(getenv("FAKE_XPUS"));
    return 0;
}

int zeGetGlobalProcAddrTable(int version, void **table) { return !(*table = init); }
int zeGetDriverProcAddrTable(int version, void **table) { return !(*table = get_drivers); }
int zeGetDeviceProcAddrTable(int version, void **table) { return !(*table = get_devices); }
