# From the top of the checkout: docker build -f deploy/Dockerfile -t prequent .
FROM python:3.15-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY cli /source/cli
COPY migrations /source/migrations
COPY sample_data /source/sample_data
COPY service /source/service
RUN python -m venv /opt/prequent && /opt/prequent/bin/pip install --no-cache-dir '/source[postgres]'

FROM python:3.15-slim
COPY --from=build /opt/prequent /opt/prequent
RUN useradd --uid 10001 --create-home --home-dir /data prequent
ENV PATH=/opt/prequent/bin:$PATH
USER prequent
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["prequent"]
# This is not a loopback address, so every request needs a token.
CMD ["serve", "--host", "0.0.0.0", "--log-format", "json"]
