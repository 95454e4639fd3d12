# The Minecraft Dialogue Corpus (Narayan-Chen, Jayannavar and Hockenmaier, ACL 2019; NCSA licence).
#
#   git clone https://github.com/prashant-jayan21/minecraft-dialogue-models data/minecraft
#   turncraft run --cores all --configfile config/examples/minecraft.yaml
#
# The outcome is building accuracy, not learning: the corpus has no tests.
corpora:
  - name: minecraft
    format: minecraft
    path: data/minecraft
    # The corpus's authors exclude the three warm-up targets. To do the same:
    # exclude: ["*-C3-*", "*-C17-*", "*-C32-*"]
