"""What the portal asks of the provider: OpenID Connect's code flow, with PKCE."""

from typing import Any

import jwt
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings
from requests import RequestException

from apps.signon.claims import Claims

# An answer of the wrong shape shows as a missing key or a wrong type.
_WRONG_SHAPE = (KeyError, TypeError, ValueError, AttributeError)
FAILURES = (AuthlibBaseError, jwt.PyJWTError, RequestException, *_WRONG_SHAPE)


def new_session(redirect_uri: str) -> OAuth2Session:
    """Like any session of requests, it takes its proxy and CA from the environment."""
    return OAuth2Session(
        settings.OIDC_CLIENT_ID,
        settings.OIDC_CLIENT_SECRET,
        scope=list(dict.fromkeys(["openid", *settings.OIDC_SCOPES])),
        redirect_uri=redirect_uri,
        code_challenge_method="S256",
        default_timeout=5,
    )


class Provider:
    def __init__(self, session: OAuth2Session) -> None:
        self._session = session
        self._config = self._get(f"{settings.OIDC_ISSUER}/.well-known/openid-configuration")
        if (issuer := self._config["issuer"]).rstrip("/") != settings.OIDC_ISSUER:
            raise ValueError(f"The provider calls itself {issuer}. Set that as the issuer.")

    def authorization_url(self, *, state: str, verifier: str, **parameters: str) -> str:
        endpoint = self._config["authorization_endpoint"]
        url, _ = self._session.create_authorization_url(endpoint, state, verifier, **parameters)
        return str(url)

    def claims_for(self, code: str, *, verifier: str, nonce: str) -> tuple[Claims, Claims]:
        """Trades the code for the ID token's claims and the user info."""
        methods = self._config.get("token_endpoint_auth_methods_supported", [])
        # Providers disagree on how a Basic header spells a secret, so it is the second choice.
        needs_basic = "client_secret_basic" in methods and "client_secret_post" not in methods
        method = "client_secret_basic" if needs_basic else "client_secret_post"
        tokens = self._session.fetch_token(
            self._config["token_endpoint"],
            auth=self._session.client_auth(method),
            code=code,
            code_verifier=verifier,
        )
        # It came straight from the provider over TLS, which stands in for its signature.
        id_token = jwt.decode(
            tokens["id_token"],
            options={
                "verify_signature": False,
                "verify_iss": True,
                "verify_aud": True,
                "verify_exp": True,
            },
            issuer=self._config["issuer"],
            audience=settings.OIDC_CLIENT_ID,
        )
        # Left to itself, Authlib would refuse an access token that lasts a minute or less.
        bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
        userinfo = self._get(self._config["userinfo_endpoint"], bearer)
        if id_token.get("nonce") != nonce or id_token["sub"] != userinfo["sub"]:
            raise ValueError("The ID token belongs to another sign-in.")
        return id_token, userinfo

    def _get(self, url: str, headers: dict[str, str] | None = None) -> Any:
        reply = self._session.get(url, headers=headers, withhold_token=True)
        reply.raise_for_status()
        return reply.json()
