# Amazon S3 in us-east-1. For another region or store, set `url` and `inject` beside the preset.
# The runtime signs with its token as the key id; the request is then signed again with the secret.
version: 1
url: https://s3.us-east-1.amazonaws.com
inject: {type: sigv4, service: s3, region: us-east-1}
usage: none

env:
  AWS_ENDPOINT_URL_S3: "{base_url}"
  AWS_ACCESS_KEY_ID: "{token}"
  AWS_SECRET_ACCESS_KEY: unused
  AWS_REGION: us-east-1
  AWS_DEFAULT_REGION: us-east-1

synthetic:
  - method: GET
    query: list-type=2
    content_type: application/xml
    body: >
      <ListBucketResult><Name>tower-synthetic</Name><KeyCount>0</KeyCount>
      <IsTruncated>false</IsTruncated></ListBucketResult>

  - method: POST
    query: uploads
    content_type: application/xml
    body: >
      <InitiateMultipartUploadResult><UploadId>tower-synthetic</UploadId>
      </InitiateMultipartUploadResult>

  - method: POST
    query: uploadId
    content_type: application/xml
    body: <CompleteMultipartUploadResult></CompleteMultipartUploadResult>

  - method: POST
    query: delete
    content_type: application/xml
    body: <DeleteResult></DeleteResult>

  # A copy needs this body, and an upload ignores it.
  - method: PUT
    content_type: application/xml
    body: <CopyObjectResult></CopyObjectResult>

  # Every object is empty.
  - content_type: application/octet-stream
