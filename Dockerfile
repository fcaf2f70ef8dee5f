# One image for the coordinator and for volunteers. See docs/deployment.md.
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/wildgrid \
    && /opt/wildgrid/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres,s3]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends pocl-opencl-icd \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home wildgrid \
    && install --directory --owner wildgrid --mode 700 /data /invitation
COPY --from=build /opt/wildgrid /opt/wildgrid
ENV PATH=/opt/wildgrid/bin:$PATH WILD_SERVER_DATA=/data WILD_CLIENT_DATA=/data PYTHONUNBUFFERED=1
USER 10001
VOLUME /data
EXPOSE 8470
CMD ["wild-server", "serve", "--host", "0.0.0.0"]
