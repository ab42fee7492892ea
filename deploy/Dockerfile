# The server, and a Ray worker for it. From the repository's root:
#   docker build -f deploy/Dockerfile -t workings .
FROM python:3.11-slim-bookworm

# KubeRay needs wget for its probes, and the links below for a login shell, which resets PATH.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libseccomp2 libgomp1 fonts-dejavu-core fonts-wqy-microhei wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml requirements.lock README.md LICENSE /build/
COPY src /build/src
RUN python -m venv /opt/workings \
    && /opt/workings/bin/pip install --no-cache-dir --constraint /build/requirements.lock \
        "/build[all,postgres,s3,ray]" "ray[default]" \
    && ln -s /opt/workings/bin/ray /opt/workings/bin/workings /usr/local/bin/ \
    && rm -rf /build

RUN useradd --create-home --uid 1000 workings && install -d -o workings -m 700 /data
USER 1000
WORKDIR /home/workings
ENV PATH=/opt/workings/bin:$PATH WORKINGS_HOME=/data/home WORKINGS_CACHE=/data/cache \
    RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1
VOLUME /data
EXPOSE 8000
CMD ["workings", "serve", "--host", "0.0.0.0"]
