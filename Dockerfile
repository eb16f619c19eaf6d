FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home iacportal \
    && install -d -o iacportal -g iacportal -m 700 /var/lib/iacportal /var/lib/iacportal-bundles \
    && install -d -o iacportal -g iacportal /opt/iacportal-tools

COPY . /src
RUN python -m venv /opt/iacportal \
    && /opt/iacportal/bin/pip install --no-cache-dir --constraint /src/requirements.txt /src \
    && rm -rf /src

ENV PATH=/opt/iacportal/bin:$PATH \
    IACPORTAL_DATA_DIR=/var/lib/iacportal \
    IACPORTAL_TOOLS_DIR=/opt/iacportal-tools

USER iacportal
WORKDIR /home/iacportal

# More engines or providers, such as "terraform=1.15.5 tofu=1.9.1".
ARG EXTRA_TOOLS=""
RUN iacportal tools install && if [ -n "$EXTRA_TOOLS" ]; then iacportal tools install $EXTRA_TOOLS; fi

EXPOSE 8000
ENTRYPOINT ["iacportal"]
CMD ["web", "--bind", "0.0.0.0:8000"]
