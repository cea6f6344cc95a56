package: v1
output: interop/generated/rest/v1/client.gen.go
generate:
  models: true
  client: true
output-options:
  # The default suffix, Response, is in the names of A2A's own messages.
  response-type-suffix: Reply
  # Only what the example calls. Leave this out for the whole protocol.
  include-operation-ids: [SendMessage, SendStreamingMessage, GetTask]
