# Example Prometheus alert rules. Change the thresholds and environments to suit.
groups:
  - name: iacportal
    rules:
      - alert: IacportalCannotRunJobs
        expr: iacportal_broker_up == 0 or iacportal_processes == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Redis, the workers or the scheduler are down. See Admin, System."}
      - alert: IacportalStackNeedsRecovery
        expr: iacportal_stack_needs_recovery > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stack }} takes no applies until its state is recovered."}
      - alert: IacportalVerificationFailed
        expr: increase(iacportal_verifications_total{verdict="failed"}[30m]) > 0
        labels: {severity: critical}
        annotations: {summary: "An apply in {{ $labels.environment }} failed its verification."}
      - alert: IacportalAppliesFail
        expr: |
          sum by (environment) (increase(iacportal_jobs_total{phase="apply", result=~"failed|interrupted"}[1d]))
            / sum by (environment) (increase(iacportal_jobs_total{phase="apply", result=~"succeeded|failed|interrupted"}[1d]))
            > 0.2
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of the last day's applies in {{ $labels.environment }} failed."}
      - alert: IacportalQueueIsSlow
        expr: iacportal_queue_wait_seconds{asked_by="people"} > 600
        labels: {severity: warning}
        annotations: {summary: "Someone's job has been queued for over ten minutes."}
      - alert: IacportalLockHeld
        expr: iacportal_lock_held_seconds > 3600
        labels: {severity: warning}
        annotations: {summary: "The state of {{ $labels.stack }} has been locked for over an hour."}
      - alert: IacportalDriftLingers
        expr: iacportal_drift_age_seconds{environment="prod"} > 3 * 86400
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stack }} has been drifted for three days."}
      - alert: IacportalDriftUnchecked
        expr: iacportal_drift_checks_overdue > 0 or iacportal_stacks{drift="check_failed"} > 0
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "Drift checks in {{ $labels.environment }} are late or failing."}
      - alert: IacportalEmergencyUnreviewed
        expr: iacportal_emergencies_open > 0
        for: 2d
        labels: {severity: warning}
        annotations: {summary: "An emergency in {{ $labels.environment }} still awaits its review."}
