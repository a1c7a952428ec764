# Early warnings for a long run. The verdict does not depend on them.
# Page on `critical` alone: a `warning` may be about something that the verdict will excuse.
groups:
  - name: loadeval
    rules:
      # A cold start or one blip can fail a gate over the first minutes. After an hour, a blip that
      # fits its budget is under 1% of the run. Resources may rise for the whole of the warm-up,
      # and need as long again to show that they have stopped.
      - alert: LoadevalPartFailing
        expr: |
          loadeval_part{status="fail"} == 1 and on (run) (
            loadeval_judged_seconds > 2 * loadeval_warm_up_seconds or loadeval_run_ended == 1
          )
          or loadeval_part{status="fail", part!="steady"} == 1
            and on (run) loadeval_judged_seconds >= 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }}: `{{ $labels.part }}` fails; `loadeval report` says why"

      # A healthy run is inconclusive too, until it has seen enough.
      - alert: LoadevalPartInconclusive
        expr: |
          loadeval_part{status="inconclusive"} == 1
            and on (run) loadeval_judged_seconds > loadeval_planned_seconds / 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: `{{ $labels.part }}` is undecided; `loadeval report` says why"

      - alert: LoadevalEvent
        expr: loadeval_events{excused="no"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }}: {{ $value }} {{ $labels.kind }} event(s), which fail a soak"

      - alert: LoadevalTurnsFailing
        expr: |
          sum by (run) (rate(loadeval_turns_total{result="failed"}[5m]))
            / sum by (run) (rate(loadeval_turns_total[5m])) > 0.01
          unless on (run) max_over_time(loadeval_maintenance[5m]) == 1
          unless on (run) max_over_time(loadeval_drill[5m]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: {{ $value | humanizePercentage }} of turns are failing"

      - alert: LoadevalGateFailing
        expr: loadeval_gate_holds == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: {{ $labels.gate }} does not hold over the run so far"

      - alert: LoadevalInvariantBroken
        expr: increase(loadeval_breaches_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }}: a reply broke the invariant {{ $labels.name }}"

      - alert: LoadevalMemoryRunningOut
        # Resident memory includes file pages, which the kernel can drop, so it is the second choice.
        expr: |
          (predict_linear(loadeval_target_memory_bytes[1h], 86400)
            or predict_linear(loadeval_target_resident_memory_bytes[1h], 86400))
            > loadeval_target_memory_limit_bytes
        for: 1h   # a warm-up has left the range by then
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: {{ $labels.target }} may run out of memory within a day"

      - alert: LoadevalHandlesRunningOut
        expr: predict_linear(loadeval_target_open_handles[1h], 86400) > loadeval_target_max_handles
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: {{ $labels.target }} may run out of handles within a day"

      - alert: LoadevalTesterSaturated
        expr: |
          rate(loadeval_worker_saturated_seconds_total[5m])
            / rate(loadeval_worker_seconds_total[5m]) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: the tester is the limit; raise --workers"

      - alert: LoadevalTesterGone
        expr: last_over_time(loadeval_run_ended[1h]) == 0 unless on (run) loadeval_run_info
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }}: the tester vanished mid-run; see `loadeval resume`"
