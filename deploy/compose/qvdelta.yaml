# For the producer and both consumers of docker-compose.yml. Only the producer has DATABASE_URL.
database: ${DATABASE_URL}
data: /var/lib/qvdelta/data
output: /var/lib/qvdelta/qvd
listen: 0.0.0.0:9187
kafka:
  brokers: [kafka:19092]
produce_every: 2s
rewrite_every: 2s
tables:
  - name: COMMANDES_DETAIL
    source: public.commandes_detail
    key: [id_commande]
    fields:
      id_commande: {name: ID_COMMANDE_Id}
  - name: PRODUITS
    source: public.produits
