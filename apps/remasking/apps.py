from django.apps import AppConfig


class RemaskingConfig(AppConfig):
    name = "apps.remasking"

    def ready(self) -> None:
        from apps.remasking import flagging
        from apps.stacks import signals

        signals.secrets_marked.connect(flagging.on_secrets_marked)
        signals.secrets_forgotten.connect(flagging.on_secrets_forgotten)
