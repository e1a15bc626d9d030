/* A stand-in for libnvidia-ml.so.1. It is compiled against NVIDIA's header, so signatures and structures are real.
 *
 * FAKE_DRIVER   the driver's version
 * FAKE_GPUS     "name,major,minor,total MiB,used MiB,MIG instances;..." where -1 instances means that MIG is off
 * FAKE_<call>   "code", or "code@GPU", for that call to return; "hang" and "crash" do as they say
 * FAKE_FABRIC   the fabric's state
 * FAKE_PROCESS  "pid,MiB" on the first GPU
 */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_GPUS 8
#define MIG_SLOTS 7
#define MIB (1024ULL * 1024)
#define MAY_FAIL(call, index) do { int code = fault("FAKE_" call, index); if (code) return code; } while (0)

struct nvmlDevice_st {
    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    int index, major, minor, total, used, instances, slot;
};

static struct nvmlDevice_st gpus[MOST_GPUS], slices[MOST_GPUS][MIG_SLOTS];
static unsigned int gpu_count;

static int fault(const char *variable, int index) {
    const char *value = getenv(variable);
    const char *only = value ? strchr(value, '@') : NULL;
    if (!value || (only && atoi(only + 1) != index)) return 0;
    if (!strncmp(value, "hang", 4)) sleep(60);
    if (!strncmp(value, "crash", 5)) _exit(139);
    return atoi(value);
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags) {
    printf("a banner that is not JSON");
    fflush(stdout);
    MAY_FAIL("INIT", -1);
    for (char *text = strtok(strdup(getenv("FAKE_GPUS")), ";"); text; text = strtok(NULL, ";")) {
        struct nvmlDevice_st *gpu = &gpus[gpu_count];
        sscanf(text, "%95[^,],%d,%d,%d,%d,%d", gpu->name, &gpu->major, &gpu->minor, &gpu->total, &gpu->used,
               &gpu->instances);
        gpu->index = gpu_count++;
        gpu->slot = -1;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) { return nvmlInitWithFlags(0); }

const char *nvmlErrorString(nvmlReturn_t result) { return "an error"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
    snprintf(version, length, "%s", getenv("FAKE_DRIVER"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count) {
    MAY_FAIL("COUNT", -1);
    *count = gpu_count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    MAY_FAIL("HANDLE", index);
    *device = &gpus[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
    snprintf(name, length, "%s%s", device->name, device->slot < 0 ? "" : " MIG 1g.10gb");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length) {
    if (device->slot < 0) snprintf(uuid, length, "GPU-%dabc0000-0000", device->index);
    else snprintf(uuid, length, "MIG-%d%ddef000-0000", device->index, device->slot);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    MAY_FAIL("CAPABILITY", device->index);
    *major = device->major;
    *minor = device->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    MAY_FAIL("MEMORY", device->index);
    /* As in a container that was given an instance and not its parent. */
    if (device->instances >= 0 && device->slot < 0) return NVML_ERROR_NO_PERMISSION;
    memory->total = device->total * MIB;
    memory->used = device->used * MIB;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending) {
    if (device->major < 8) return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = device->instances < 0 ? NVML_DEVICE_MIG_DISABLE : NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count) {
    *count = MIG_SLOTS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int slot, nvmlDevice_t *instance) {
    if ((int)slot >= device->instances) return NVML_ERROR_NOT_FOUND;
    *instance = &slices[device->index][slot];
    **instance = *device;
    (*instance)->slot = slot;
    (*instance)->total = device->total / 8;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t *info) {
    if (!getenv("FAKE_FABRIC")) return NVML_ERROR_NOT_SUPPORTED;
    info->state = atoi(getenv("FAKE_FABRIC"));
    info->status = NVML_SUCCESS;
    return NVML_SUCCESS;
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count, nvmlProcessInfo_t *infos) {
    unsigned int room = *count, mebibytes;
    *count = getenv("FAKE_PROCESS") && device->index == 0;
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    if (*count) {
        sscanf(getenv("FAKE_PROCESS"), "%u,%u", &infos->pid, &mebibytes);
        infos->usedGpuMemory = mebibytes * MIB;
    }
    return NVML_SUCCESS;
}
#endif
