from django.apps import AppConfig


class PipelinesConfig(AppConfig):
    name = "apps.pipelines"

    def ready(self) -> None:
        from apps.pipelines import remasking
        from apps.stacks import signals

        signals.secrets_marked.connect(remasking.on_secrets_marked)
        signals.secrets_forgotten.connect(remasking.on_secrets_forgotten)
