"""Prints an OTF2 archive's spans and readings as JSON, and fails on bad order or nesting."""

import json
import sys
from collections import Counter, defaultdict

import otf2

spans, readings = [], []
stacks, last, counts = defaultdict(list), {}, Counter()
with otf2.reader.open(sys.argv[1]) as trace:
    clock = trace.definitions.clock_properties
    assert clock.timer_resolution == 10**9
    for location, event in trace.events:
        assert 0 <= event.time - clock.global_offset <= clock.trace_length
        assert event.time >= last.get(location, 0)
        last[location] = event.time
        counts[location] += 1
        if isinstance(event, otf2.events.Metric):
            readings.append([location.group.name, event.member.name, event.time, event.value])
        elif isinstance(event, otf2.events.Enter):
            stacks[location].append(event)
        else:
            enter = stacks[location].pop()
            assert enter.region is event.region
            attributes = enter.attributes or {}
            spans.append(
                {
                    "group": location.group.name,
                    "location": location.name,
                    "on_gpu": location.type == otf2.LocationType.ACCELERATOR_STREAM,
                    "name": event.region.name,
                    "role": str(event.region.region_role).split(".")[-1],
                    "start": enter.time,
                    "end": event.time,
                    **{attribute.name: value for attribute, value in attributes.items()},
                }
            )
    assert not any(stacks.values())
    assert all(it.number_of_events == counts[it] for it in trace.definitions.locations)
json.dump({"spans": spans, "readings": readings}, sys.stdout)
