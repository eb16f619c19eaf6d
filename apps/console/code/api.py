from apps.console.shared.api.schemas import Router

router = Router()
