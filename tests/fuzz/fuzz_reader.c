#include "tests/fuzz/input.h"
#include "tests/unit/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = write_input_files(data, size);
    struct pt_identity identity;
    enum pt_read_status status = pt_identity_read(path, &identity);
    if (status == PT_READ_OK)
        pt_identity_release(&identity);
    /* Small files give no cause for these two, and what opens can be read to its end. */
    assert(status != PT_READ_NO_MEMORY && status != PT_READ_SYSTEM);
    assert(read_everything(path).status == status);
    return 0;
}
