# One image for each service: docker build --build-arg SERVICE=flux-model .
# SERVICE=workbench builds the browser workbench, which is a client and holds no service.
ARG BASE=python:3.11-slim-bookworm
ARG SERVICE=data-ingest

# pip and its options stay in this stage. The others borrow them, so that no image holds them.
FROM ${BASE} AS tools
# Further options for pip, such as "--no-index --find-links /wheels" where there is no network.
ARG PIP_OPTIONS=
RUN python3 -m venv /tools \
 && /tools/bin/pip install --no-cache-dir $PIP_OPTIONS "pip>=25.1" \
 && printf %s "$PIP_OPTIONS" >/tools/options
COPY pyproject.toml constraints.txt deploy/install-libraries /tools/

FROM tools AS wheel
ARG SERVICE
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY protos protos
COPY shared shared
COPY services all-services
RUN mkdir -p services/retentate \
 && { [ "$SERVICE" = workbench ] || mv "all-services/retentate/$(echo "$SERVICE" | tr - _)" services/retentate/; } \
 && /tools/bin/pip wheel --no-cache-dir $(cat /tools/options) --no-deps --wheel-dir /tools/wheel .

# The large libraries are in layers that the images share, so each is pulled once.
FROM ${BASE} AS host
RUN --mount=from=tools,source=/tools,target=/tools \
    python3 -m venv --without-pip /app && sh /tools/install-libraries --group host

FROM host AS scipy
RUN --mount=from=tools,source=/tools,target=/tools sh /tools/install-libraries scipy

FROM scipy AS opencv
RUN --mount=from=tools,source=/tools,target=/tools sh /tools/install-libraries opencv-python-headless pillow

FROM opencv AS torch
# PyTorch's own index. For a GPU, build image-gan with a CUDA flavour, such as cu130.
ARG TORCH_FLAVOUR=cpu
RUN --mount=from=tools,source=/tools,target=/tools \
    sh /tools/install-libraries --no-deps --index-url "https://download.pytorch.org/whl/$TORCH_FLAVOUR" torch \
 && sh /tools/install-libraries torch

FROM host AS for-data-ingest
FROM scipy AS for-flux-model
FROM scipy AS for-rsm-designer
FROM scipy AS for-optimizer
FROM scipy AS for-distillation-model
FROM opencv AS for-workbench
FROM torch AS for-image-gan
FROM torch AS for-image-analytics

FROM for-${SERVICE}
ARG SERVICE
RUN --mount=from=tools,source=/tools,target=/tools sh /tools/install-libraries --group "$SERVICE"
RUN --mount=from=wheel,source=/tools,target=/tools sh /tools/install-libraries --no-deps /tools/wheel/*.whl
ENV PATH=/app/bin:/usr/local/bin:/usr/bin:/bin SERVICE=$SERVICE HOME=/tmp USER=retentate PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 50051 9090
CMD ["sh", "-c", "exec retentate serve \"$SERVICE\" --host 0.0.0.0 --port 50051"]
