#include "viewer/report/common_keys.h"

void pt_common_keys_print(const struct pt_trace *trace, struct pt_json *json)
{
    pt_json_begin(json, "settings", '{');
    for (size_t i = 0; i < trace->setting_count; i++)
        pt_json_text(json, trace->settings[i].name, trace->settings[i].value);
    pt_json_end(json, '}');
    pt_json_count(json, "lost_events", trace->lost_events);
    pt_json_bool(json, "truncated", trace->truncated);
}
