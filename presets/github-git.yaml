# git over HTTP on GitHub. The secret is an access token. A rule's `push` lists the repositories
# that may be written.
version: 1
url: https://github.com
inject: {type: basic, username: x-access-token}
usage: none
git: true

# Every repository is empty, and a push is taken and forgotten.
synthetic:
  - path_ends: /info/refs
    query: service=git-upload-pack
    content_type: application/x-git-upload-pack-advertisement
    body: "001e# service=git-upload-pack\n00000000"

  - path_ends: /info/refs
    query: service=git-receive-pack
    content_type: application/x-git-receive-pack-advertisement
    body: "001f# service=git-receive-pack\n0000\
      004b0000000000000000000000000000000000000000 capabilities^{}\0side-band-64k\n0000"

  - path_ends: /git-receive-pack
    content_type: application/x-git-receive-pack-result
    body: "0033\x02This push is synthetic: Tower stored nothing.\n0000"
